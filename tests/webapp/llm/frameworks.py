"""Each agent framework, on its default settings, finishes a tool loop with structured output.

A program for the frameworks' own virtualenv: `frameworks.py MODEL...`, with the variables that
point OpenAI's and Anthropic's packages at a service. It prints what each run ended with.
"""

import asyncio
import json
import sys

import agents
import pydantic
import pydantic_ai
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model

QUESTION = "How is the weather in Oslo and Tokyo?"


class Report(pydantic.BaseModel):
    summary: str
    cities: int


def get_weather(city: str) -> str:
    """Today's weather."""
    return f"Rain in {city}"


async def openai_agents(model):
    tools = [agents.function_tool(get_weather)]
    agent = agents.Agent(name="forecaster", model=model, tools=tools, output_type=Report)
    yield (await agents.Runner.run(agent, QUESTION)).final_output
    streamed = agents.Runner.run_streamed(agent, QUESTION)
    async for _ in streamed.stream_events():
        pass
    yield streamed.final_output


async def pydantic_agents(model):
    for api in ("openai", "openai-chat", "anthropic"):
        agent = pydantic_ai.Agent(f"{api}:{model}", tools=[get_weather], output_type=Report)
        yield (await agent.run(QUESTION)).output
        async with agent.run_stream(QUESTION) as streamed:
            yield await streamed.get_output()


async def langchain(model):
    for api in ("openai", "anthropic"):
        agent = create_agent(f"{api}:{model}", tools=[get_weather], response_format=Report)
        asked = {"messages": [{"role": "user", "content": QUESTION}]}
        yield agent.invoke(asked)["structured_response"]
        streamed = agent.stream(asked, stream_mode=["messages", "values"])
        yield [state for mode, state in streamed if mode == "values"][-1]["structured_response"]
        yield init_chat_model(f"{api}:{model}").with_structured_output(Report).invoke(QUESTION)


async def main(models):
    for framework in (openai_agents, pydantic_agents, langchain):
        for model in models:
            async for report in framework(model):
                print(json.dumps([framework.__name__, model, report.model_dump()]))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
