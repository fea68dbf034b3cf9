"""How doorkeep's estimate and bound of a text's tokens compare with real tokenizers' counts."""

from pathlib import Path

import click
from tokenizers import Tokenizer

from benchmarks import harness
from doorkeep.models.llm.text_tokens import estimate_text_tokens, max_text_tokens

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.option("--tokenizer", "files", type=_FILE, multiple=True, required=True, help="JSON file.")
@click.argument("texts", type=_FILE, nargs=-1, required=True)
def main(files: tuple[Path, ...], texts: tuple[Path, ...]) -> None:
    tokenizers = [Tokenizer.from_file(str(file)) for file in files]
    rows = []
    for path in texts:
        text = path.read_text(encoding="utf-8")
        counts = [len(each.encode(text, add_special_tokens=False)) for each in tokenizers]
        ratios = [f"{estimate_text_tokens(text.encode()) / count:.2f}" for count in counts]
        rows.append([path.name, *ratios, f"{max_text_tokens(text.encode()) / max(counts):.2f}"])
    header = ["Text", *(file.stem for file in files), "Bound / highest count"]
    harness.print_table("Estimate / count", header, rows)


if __name__ == "__main__":
    main()
