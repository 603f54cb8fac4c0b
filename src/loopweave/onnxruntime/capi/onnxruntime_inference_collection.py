"""Where ONNX Runtime defines the classes that it writes in Python."""

from loopweave._driver.session.binding import IOBinding
from loopweave._driver.session.inference import InferenceSession
from loopweave._driver.session.providers import OrtDevice
from loopweave._driver.session.values import OrtValue, copy_tensors

Session = InferenceSession
