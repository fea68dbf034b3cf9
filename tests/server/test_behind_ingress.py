"""Three hosts, each a network namespace: the service, its ingress, and one outside."""

import json
import os
import re
import shutil
import subprocess
import tomllib
import uuid
from contextlib import ExitStack

import pytest

from tests.server.nginx import NGINX, running_nginx
from tests.support.instance import BODY, FORM
from tests.support.manual import examples, page
from tests.support.raw import add_tls
from tests.support.server import DOORKEEP, Server

IP = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin")
NAME = "api.lab.example"
# Each pair of hosts has a network, in which the first is .1 and the second .2.
LINKS = {
    ("service", "ingress"): "10.42.0",
    ("service", "outside"): "10.43.0",
    ("ingress", "outside"): "10.44.0",
}
SECOND_CALLER = "10.44.0.3"


def ip(*arguments):
    subprocess.run([IP, *arguments], check=True)


@pytest.fixture
def hosts():
    """For each, what goes before a command to run it there. None has a way out."""
    if not (IP and NGINX and shutil.which("curl") and os.geteuid() == 0):
        pytest.skip("needs root, iproute2, nginx and curl")
    names = {host: f"doorkeep-{uuid.uuid4().hex[:12]}" for link in LINKS for host in link}
    with ExitStack() as made:
        for name in names.values():
            if subprocess.run([IP, "netns", "add", name]).returncode:
                pytest.skip("this machine does not allow network namespaces")
            made.callback(ip, "netns", "delete", name)
            ip("-n", name, "link", "set", "lo", "up")
        for (one, other), network in LINKS.items():
            peer = ["peer", "name", one, "netns", names[other]]
            ip("-n", names[one], "link", "add", other, "type", "veth", *peer)
            for number, (host, device) in enumerate([(one, other), (other, one)], 1):
                ip("-n", names[host], "address", "add", f"{network}.{number}/24", "dev", device)
                ip("-n", names[host], "link", "set", device, "up")
        ip("-n", names["outside"], "address", "add", f"{SECOND_CALLER}/24", "dev", "ingress")
        yield {host: [IP, "netns", "exec", name] for host, name in names.items()}


def curl(host, url, *options):
    """The error's code, or else the status."""
    command = [*host, "curl", "-sS", "--noproxy", "*", "-m", "60", "-w", "\n%{http_code}"]
    body, status = subprocess.check_output([*command, *options, url], text=True).rsplit("\n", 1)
    return json.loads(body).get("error", {}).get("code", int(status))


def test_only_the_ingress_is_served_but_anyone_may_probe(hosts, make_server, prepare):
    settings = tomllib.loads(examples("docs/containers.md", "toml")[0])
    server, front = make_server(server=settings["server"]), add_tls(prepare(Server, {}))
    arguments = json.loads(re.search(r"(?m)^CMD (.*)", page("Dockerfile"))[1])
    server.start([*hosts["service"], *DOORKEEP, *arguments])
    predict = ["--json", json.dumps(BODY), "--oauth2-bearer", server.key()]
    assert f"Developers start at https://{NAME}/docs" in server.log

    claims = ["-H", f"Host: {NAME}", "-H", "X-Forwarded-For: 10.42.0.2"]
    for host, url in (("outside", "http://10.43.0.1:8000"), ("service", "http://127.0.0.1:8000")):
        assert [curl(hosts[host], url + path) for path in ("/health", "/ready")] == [200, 200]
        assert curl(hosts[host], f"{url}/predict", *predict, *claims) == "invalid_request"
        for path in ("/v1/models", "/docs", "/health/", "/unknown"):
            assert curl(hosts[host], url + path, *claims) == "invalid_request"
    assert server.log.count("Refused a request from 10.43.0.2") == 1
    assert curl(hosts["ingress"], "http://10.42.0.1:8000/v1/models") == "invalid_host"

    def through_ingress(path, *options):
        trust = ["--cacert", front.verify, "--resolve", f"{NAME}:443:10.44.0.1"]
        return curl(hosts["outside"], f"https://{NAME}{path}", *trust, *options)

    def apply(*options):
        form = ["--json", json.dumps(FORM), "-H", f"Origin: https://{NAME}"]
        return through_ingress("/v1/access-requests", *form, *options)

    with running_nginx(front.folder, "10.44.0.1:443", "10.42.0.1:8000", hosts["ingress"]):
        assert through_ingress("/predict", *predict) == 200
        assert [apply() for _ in range(4)] == [201, 201, 201, "rate_limited"]
        assert apply("--interface", SECOND_CALLER) == 201
