"""Lets a test drive a server through the protocol's official client.

Usage: client.py MODE PROGRAM [ARGUMENT]...

It prints what the server offers. Then it makes a call for each line of its input, and prints the
result. All are JSON.
"""

import asyncio
import json
import os
import sys

from mcp import Client, MCPError, StdioServerParameters


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


def say(value):
    print(json.dumps(value), flush=True)


async def main(mode, program, *arguments):
    server = StdioServerParameters(command=program, args=list(arguments), env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        say({"instructions": client.instructions, **plain(await client.list_tools())})
        while line := await asyncio.to_thread(sys.stdin.readline):
            try:
                say(plain(await client.call_tool(**json.loads(line))))
            except MCPError as error:
                say({"protocolError": str(error)})


asyncio.run(main(*sys.argv[1:]))
