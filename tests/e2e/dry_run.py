"""What the API server would say to a manifest."""

import json


def submit(cluster, manifest, verb="create"):
    cluster.kubectl(verb, "--dry-run=server", "--validate=false", "--filename=-",
                    stdin=json.dumps(manifest))


def refusal(cluster, manifest, verb="create"):
    """Empty if the manifest is accepted."""
    try:
        submit(cluster, manifest, verb)
    except AssertionError as error:
        return str(error)
    return ""
