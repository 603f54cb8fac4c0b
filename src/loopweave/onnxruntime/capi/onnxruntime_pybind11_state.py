"""What ONNX Runtime's extension module holds. Libraries import its exception classes from here."""

from loopweave._driver.session.binding import IOBinding as SessionIOBinding
from loopweave._driver.session.enums import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtAllocatorType,
    OrtExecutionProviderDevicePolicy,
    OrtHardwareDeviceType,
    OrtMemType,
)
from loopweave._driver.session.inference import InferenceSession
from loopweave._driver.session.metadata import ModelMetadata, NodeArg
from loopweave._driver.session.options import RunOptions, SessionOptions
from loopweave._driver.session.process import (
    OrtArenaCfg,
    get_build_info,
    get_version_string,
    has_collective_ops,
    has_no_effect,
    register_execution_provider_library,
    set_global_thread_pool_sizes,
    set_seed,
)
from loopweave._driver.session.providers import (
    OrtDevice,
    OrtEpDevice,
    OrtHardwareDevice,
    OrtMemoryInfo,
    get_all_providers,
    get_available_providers,
    get_device,
    get_ep_devices,
)
from loopweave._driver.session.values import OrtValue, copy_tensors
from loopweave._support.ort_errors import *

get_default_session_options = SessionOptions
create_and_register_allocator = create_and_register_allocator_v2 = has_no_effect
disable_telemetry_events = enable_telemetry_events = has_no_effect
set_default_logger_callback = set_default_logger_severity = set_default_logger_verbosity = has_no_effect
