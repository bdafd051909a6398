import threading
import time
from collections import defaultdict

from paho.mqtt.client import CallbackAPIVersion, Client

from cellcut import Decoder
from harness.waiting import wait_for


class Collector:
    """A subscriber as the manual shows one: plain paho, and the real decoder."""

    def __init__(self, port, topic_filter="fleet/#", on_event=None):
        self.events = defaultdict(list)
        self.messages = []  # (arrival time, topic, payload); kept unless `on_event` takes the events
        self._decoder, self._on_event = Decoder(), on_event
        subscribed = threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe(topic_filter, 1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = self._message
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert subscribed.wait(30)

    def _message(self, _client, _data, message):
        if not self._on_event:
            self.messages.append((time.monotonic(), message.topic, message.payload))
        for event in self._decoder.feed(message.topic, message.payload):
            (self._on_event or self.events[event["type"]].append)(event)

    @property
    def times(self):
        return [row["time"] for row in self.events["row"]]

    def wait(self, count, kind="row"):
        wait_for(lambda: len(self.events[kind]) >= count, 120, lambda: f"{len(self.events[kind])} of {count}")
        return self.events[kind]

    def stop(self):
        self._client.disconnect()
        self._client.loop_stop()
