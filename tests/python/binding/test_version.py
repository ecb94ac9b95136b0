"""The package has the version in Cargo.toml, which CTest passes on."""

import os

import actorrt


def test_the_package_has_the_version_of_the_project():
    assert actorrt.__version__ == os.environ["ACTORRT_VERSION"]
