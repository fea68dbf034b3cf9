"""Run by the frameworks' Python. It prints what LangChain made of the service, as JSON."""

import json
import os

import openai
import tiktoken
from langchain_cohere import CohereRerank
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import OpenAIEmbeddings

url, key = os.environ["DOORKEEP_URL"], os.environ["DOORKEEP_KEY"]
texts = ["the cold rain", "thanks my friend", "a warm day"]
settings = {"model": "minilm", "base_url": f"{url}/v1", "api_key": key}

store = InMemoryVectorStore(OpenAIEmbeddings(**settings, check_embedding_ctx_length=False))
store.add_texts(texts)
found = store.similarity_search(texts[1], k=3)
reranker = CohereRerank(model="marco", base_url=url, cohere_api_key=key, top_n=2)
reranked = reranker.compress_documents(found, "rain")

# In place of OpenAI's vocabulary, which would be downloaded.
ranks = {bytes([byte]): byte for byte in range(256)}
encoding = tiktoken.Encoding("bytes", pat_str=".", mergeable_ranks=ranks, special_tokens={})
tiktoken.encoding_for_model = tiktoken.get_encoding = lambda name: encoding
try:
    refusal = OpenAIEmbeddings(**settings).embed_query(texts[0])
except openai.BadRequestError as error:
    refusal = error.message

scores = [[each.page_content, each.metadata["relevance_score"]] for each in reranked]
print(json.dumps({"nearest": found[0].page_content, "reranked": scores, "refusal": refusal}))
