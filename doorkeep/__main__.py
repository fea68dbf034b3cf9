from doorkeep.cli import main

main()
