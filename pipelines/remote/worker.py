"""Start a Python worker for a TaskManager on this machine, as Beam's container does elsewhere.

Run as a script. It imports nothing of this package: the job brings that.
"""

import argparse
import io
import os
import sys
import tempfile
import zipfile

import grpc
from apache_beam.portability.api import (
    beam_artifact_api_pb2,
    beam_artifact_api_pb2_grpc,
    beam_provision_api_pb2,
    beam_provision_api_pb2_grpc,
)
from apache_beam.runners.worker import sdk_worker_main
from google.protobuf import json_format


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("--scratch", "--id", "--provision_endpoint"):
        parser.add_argument(name, required=True)
    args, _ = parser.parse_known_args()
    identity = [("worker_id", args.id)]

    with grpc.insecure_channel(args.provision_endpoint) as channel:
        provision = beam_provision_api_pb2_grpc.ProvisionServiceStub(channel)
        request = beam_provision_api_pb2.GetProvisionInfoRequest()
        job = provision.GetProvisionInfo(request, metadata=identity).info

    packages = tempfile.mkdtemp(prefix="packages-", dir=args.scratch)
    with grpc.insecure_channel(job.artifact_endpoint.url) as channel:
        artifacts = beam_artifact_api_pb2_grpc.ArtifactRetrievalServiceStub(channel)
        for artifact in job.dependencies:
            if artifact.role_payload.endswith(b"-none-any.whl"):
                wanted = beam_artifact_api_pb2.GetArtifactRequest(artifact=artifact)
                chunks = artifacts.GetArtifact(wanted, metadata=identity)
                zipfile.ZipFile(io.BytesIO(b"".join(c.data for c in chunks))).extractall(packages)
    sys.path.insert(0, packages)

    os.environ.update(
        WORKER_ID=args.id,
        PIPELINE_OPTIONS=json_format.MessageToJson(job.pipeline_options),
        LOGGING_API_SERVICE_DESCRIPTOR=str(job.logging_endpoint),
        CONTROL_API_SERVICE_DESCRIPTOR=str(job.control_endpoint),
        RUNNER_CAPABILITIES=" ".join(job.runner_capabilities),
    )
    sdk_worker_main.main([])


if __name__ == "__main__":
    main()
