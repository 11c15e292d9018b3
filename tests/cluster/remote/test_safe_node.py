from types import SimpleNamespace

from cluster.remote.compute.safe_node import safe_node


def host(last_heard=0, slow=False, new=False, lacks_key=False):
    return SimpleNamespace(last_heard=last_heard, slow=slow, new=new, lacks_key=lacks_key)


def test_ray_chooses_while_all_nodes_are_well_or_none_is():
    assert safe_node({"a": host(), "b": host(new=True)}, retrying=False) is None
    assert safe_node({"a": host(slow=True)}, retrying=True) is None


def test_slow_new_and_keyless_nodes_are_passed_over():
    hosts = {"a": host(9, slow=True), "b": host(9, new=True), "c": host(9, lacks_key=True)}
    for retrying in (False, True):
        assert safe_node(hosts, retrying) == "b"
        assert {safe_node(hosts | {"d": host()}, retrying) for _ in range(20)} == {"d"}


def test_a_retry_avoids_a_silent_node_before_that_counts_as_slow():
    hosts = {"silent": host(last_heard=5), "answering": host(last_heard=6)}
    assert {safe_node(hosts, retrying=True) for _ in range(20)} == {"answering"}
