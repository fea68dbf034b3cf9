"""Run by the frameworks' Python: calls a service with tritonclient, and prints the results."""

import json
import os
import sys

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

client = triton.InferenceServerClient(os.environ["ADDRESS"])


def infer(name, tensors, is_binary):
    inputs = []
    for each in tensors:
        values = np.array(each["data"], triton_to_np_dtype(each["datatype"])).reshape(each["shape"])
        inputs.append(triton.InferInput(each["name"], each["shape"], each["datatype"]))
        inputs[-1].set_data_from_numpy(values, is_binary)
    names = [each["name"] for each in client.get_model_metadata(name)["outputs"]]
    outputs = None if is_binary else [triton.InferRequestedOutput(each, False) for each in names]
    headers = {"Authorization": f"Bearer {os.environ['DOORKEEP_KEY']}"}
    options = {"outputs": outputs, "headers": headers, "parameters": {"missing_string": "None"}}
    try:
        result = client.infer(name, inputs, **options)
    except InferenceServerException as error:
        return str(error)
    return {each: result.as_numpy(each).tolist() for each in names}


def refusal(method, *arguments):
    try:
        return method(*arguments)
    except InferenceServerException as error:
        return str(error)


calls = json.loads(sys.argv[1])
report = {
    "answers": [[infer(*call, is_binary) for is_binary in (True, False)] for call in calls],
    "extensions": client.get_server_metadata()["extensions"],
    "lacking": [
        refusal(client.get_model_repository_index),
        refusal(client.load_model, "grid"),
        refusal(client.get_model_config, "grid"),
        refusal(client.get_inference_statistics),
        refusal(client.unregister_system_shared_memory),
        refusal(client.unregister_cuda_shared_memory),
        refusal(client.get_trace_settings),
        refusal(client.get_log_settings),
    ],
    "states": [
        client.is_server_live(),
        client.is_server_ready(),
        *map(client.is_model_ready, ("grid", "unknown")),
    ],
}
print(json.dumps(report, default=bytes.decode))
