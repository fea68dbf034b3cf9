"""What text classifiers, embeddings and rerankers share: files, tokenizer and runtimes."""
