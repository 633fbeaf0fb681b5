"""The choice of a brain kernel."""

from fly.backend import BRAIN_KERNELS, on_nvidia, platform, require_cpu
from fly.brain.cuda.build import HOST, device_architecture
from fly.brain.cuda.kernel import CudaKernel
from fly.brain.kernel import Kernel, Plan
from fly.brain.native import NativeKernel
from fly.brain.xla import XlaKernel
from fly.errors import InputError, require_choice


def resolve_brain_kernel(name: str) -> str:
    """Turn a kernel's name, or `auto`, into one of `BRAIN_KERNELS` that can run here.

    On an NVIDIA GPU, `auto` builds the CUDA kernel and checks it.
    """
    require_choice("brain_kernel", name, ("auto", *BRAIN_KERNELS))
    if name == "auto" and on_nvidia():
        # Imported here to avoid a cycle, since that module builds brains.
        from fly.brain.trust import cuda_is_trusted

        return "cuda" if cuda_is_trusted() else "xla"
    if name == "auto":
        return "native" if platform() == "cpu" else "xla"
    if name in ("native", "cuda_on_host"):
        require_cpu(f"brain_kernel={name}")
    if name == "cuda" and not on_nvidia():
        raise InputError(
            "brain_kernel=cuda needs JAX on an NVIDIA GPU. cuda_on_host runs its source on a CPU."
        )
    return name


def kernel_for(plan: Plan, name: str) -> Kernel:
    name = resolve_brain_kernel(name)
    if name == "native":
        return NativeKernel(plan)
    if name == "xla":
        return XlaKernel.build(plan)
    return CudaKernel.build(plan, device_architecture() if name == "cuda" else HOST)
