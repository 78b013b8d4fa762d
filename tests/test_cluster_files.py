"""cluster.yaml and its CloudFormation stack, as far as they can be checked with no cloud."""

import copy
import json
from importlib import resources
from pathlib import Path

import botocore.session
import pytest
import yaml
from botocore.validate import validate_parameters
from cfnlint.api import lint
from ray.autoscaler._private.util import prepare_config, validate_config

ROOT = Path(__file__).parents[1]
STACK = (ROOT / "cluster-access.yaml").read_text()


@pytest.fixture(scope="module")
def config():
    """With Ray's defaults for whatever the file leaves out."""
    return prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))


def test_ray_and_ec2_know_every_key(config):
    validate_config(copy.deepcopy(config))
    # Ray's own check lets typos in these two parts through.
    schema = json.loads(resources.files("ray.autoscaler").joinpath("ray-schema.json").read_text())
    assert set(config["provider"]) <= set(schema["properties"]["provider"]["properties"])
    request = botocore.session.Session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for node in config["available_node_types"].values():
        validate_parameters(node["node_config"] | {"MinCount": 1, "MaxCount": 1}, request)
        assert node["node_config"]["InstanceType"] in request.members["InstanceType"].enum


def test_only_scoring_is_on_spot_and_the_head_runs_no_task(config):
    nodes = config["available_node_types"]

    assert [name for name, node in nodes.items() if "InstanceMarketOptions" in node["node_config"]] == ["scoring"]
    assert nodes["head"]["resources"] == {"CPU": 0} and nodes["training"]["resources"]["GPU"] == 8
    assert config["max_workers"] == sum(node["max_workers"] for node in nodes.values())


def test_nothing_falls_back_on_rays_open_defaults(config):
    resources = yaml.safe_load(STACK)["Resources"]
    profiles = {each["Properties"].get("InstanceProfileName") for each in resources.values()}

    assert config["auth_mode"] == "token" and "0.0.0.0" not in json.dumps(config) + STACK
    assert "ray-wheels" not in json.dumps(config)
    for node in config["available_node_types"].values():
        assert node["node_config"]["SecurityGroupIds"] and node["node_config"]["IamInstanceProfile"]["Name"] in profiles


def test_the_stack_is_valid_and_allows_no_wildcard_action():
    assert lint(STACK) == []
    assert ":*" not in "".join(line for line in STACK.splitlines() if "Action" in line)
