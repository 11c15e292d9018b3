"""How the two brokers named ActiveMQ differ over STOMP. A stock MOSIP runs Artemis."""

from collections.abc import Mapping
from dataclasses import dataclass

from irisgrid.mosip.dispatch import AT_ONCE

#: A little more than one of MOSIP's requests takes as a frame, with its headers.
REQUEST_BYTES = 1024


@dataclass(frozen=True)
class BrokerDialect:
    #: What comes before a queue's name in a destination.
    prefix: str
    subscribe_headers: Mapping[str, str]
    send_headers: Mapping[str, str]


#: With an exclusive consumer, the queue's order holds, and other adapters stand by.
CLASSIC = BrokerDialect(
    "/queue/", {"activemq.prefetchSize": str(AT_ONCE), "activemq.exclusive": "true"}, {}
)
#: To Artemis, a prefix is part of the name, and a destination is a topic unless it is ANYCAST. Its
#: window counts bytes, and only its own configuration can make a queue exclusive.
ARTEMIS = BrokerDialect(
    "",
    {"subscription-type": "ANYCAST", "consumer-window-size": str(AT_ONCE * REQUEST_BYTES)},
    {"destination-type": "ANYCAST"},
)


def dialect_of(server: str | None) -> BrokerDialect:
    """`server` is from the CONNECTED frame. Only Artemis can be set to leave it out."""
    return ARTEMIS if server is None or "artemis" in server.lower() else CLASSIC
