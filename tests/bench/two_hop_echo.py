"""The floor for a bid: aiohttp asks a second aiohttp process, and answers once Kafka has acknowledged one record.

It has the gateway's event loop and producer, and neither parses nor scores. Its hop is an HTTP request or a WebSocket.
"""

import asyncio
import gc
import itertools
import sys

import aiohttp
import uvloop
from aiohttp import web

from ingest.producer import AsyncProducer
from schemas.cluster import Cluster
from schemas.topics import Topics
from services.ports import LOOPBACK
from tests.bench.traffic import PARTITIONS

TOPIC = "bench-echo"
HOPS = ("http", "websocket")


async def back(port):
    async def echo(request):
        return web.Response(body=await request.read())

    async def echo_all(request):
        link = web.WebSocketResponse()
        await link.prepare(request)
        async for message in link:
            await link.send_bytes(message.data)
        return link

    await _serve(port, [web.post("/", echo), web.get("/", echo_all)])


async def front(port, back_port, bootstrap):
    url = f"http://{LOOPBACK}:{back_port}/"
    numbers = itertools.count()
    waiting = {}

    async def over_http(number, body):
        async with session.post(url, data=body) as reply:
            return await reply.read()

    async def over_websocket(number, body):
        waiting[number] = answer = asyncio.get_running_loop().create_future()
        await link.send_bytes(number.to_bytes(8) + body)
        return await answer

    async def take_answers():
        async for message in link:
            waiting.pop(int.from_bytes(message.data[:8])).set_result(message.data[8:])

    def route(name, hop):
        async def relay(request):
            number = next(numbers)
            body = await hop(number, await request.read())
            await producer.send(TOPIC, number % PARTITIONS, body)
            return web.Response(body=body)

        return web.post(f"/{name}", relay)

    async with (
        AsyncProducer(Cluster(bootstrap, Topics())) as producer,
        aiohttp.ClientSession() as session,
        session.ws_connect(url) as link,
    ):
        await producer.connect(TOPIC)
        await asyncio.gather(take_answers(), _serve(port, map(route, HOPS, (over_http, over_websocket))))


async def _serve(port, routes):
    application = web.Application()
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    gc.freeze()
    await web.TCPSite(runner, LOOPBACK, int(port), backlog=1024).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run({"front": front, "back": back}[sys.argv[1]](*sys.argv[2:]))
