"""Runs the CUDA kernels on PyTorch's memory and stream, through the C interface."""

import ctypes

import torch

from tests.support.standalone import builds
from tests.support.standalone.calls import Tensor, storage_type

_ALLOCATE = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int64)


class Card:
    """A rehearsal has the kernels compiled for the host, and PyTorch's tensors on the CPU."""

    def __init__(self, rehearsal):
        self.rehearsal = rehearsal
        self.library = ctypes.CDLL(
            str(builds.rehearsal_library() if rehearsal else builds.card_library())
        )
        self.library.roiops_run_cuda.argtypes = (
            *(ctypes.c_void_p, ctypes.c_void_p, _ALLOCATE),
            *(ctypes.c_int32, ctypes.c_int32, ctypes.c_int64),
        )
        self.device = "cpu" if rehearsal else "cuda"
        # Fills results and scratch with NaN, which costs time and hides reads from initcheck.
        self.poison = True

    def run(self, call, misaligned=False, **settings):
        """Takes and gives NumPy arrays, as `runner.Runner` does."""
        results = self.prepare(call, misaligned, **settings)()
        return [self._download(name, dtype, tensor) for name, dtype, tensor in results]

    def prepare(self, call, misaligned=False, tf32=False, deterministic=False, chunk_bytes=0):
        """Uploads the inputs. Returns a function that allocates the results and starts the op."""
        struct = call.struct()
        struct.uploaded = [self._upload(tensor, misaligned) for tensor in call.inputs]
        for slot, tensor in zip(struct.inputs, struct.uploaded, strict=False):
            slot.data = tensor.data_ptr()
        struct.check(self.library.roiops_plan(ctypes.byref(struct)))
        planned = [(slot, *slot.describe()) for slot in struct.results[: struct.result_count]]
        stream = None if self.rehearsal else torch.cuda.current_stream().cuda_stream
        scratch = []

        @_ALLOCATE
        def allocate(size):
            try:
                scratch.append(self._empty((size,), "uint8"))
            except RuntimeError:
                return None
            return scratch[-1].data_ptr()

        def start():
            results = []
            for slot, name, dtype, shape in planned:
                results.append((name, dtype, self._empty(shape, dtype, misaligned)))
                slot.data = results[-1][2].data_ptr()
            status = self.library.roiops_run_cuda(
                ctypes.byref(struct), stream, allocate, tf32, deterministic, chunk_bytes
            )
            # PyTorch hands the memory out again only to later work on the same stream.
            scratch.clear()
            struct.check(status)
            return results

        return start

    def _empty(self, shape, dtype, misaligned=False):
        count = torch.Size(shape).numel() + misaligned
        flat = torch.empty(count, dtype=getattr(torch, dtype), device=self.device)
        if self.poison:
            flat.view(torch.uint8).fill_(0xFF)
        return (flat[1:] if misaligned else flat).view(shape)

    def _upload(self, tensor, misaligned):
        copy = self._empty(tensor.stored.shape, tensor.dtype, misaligned)
        return copy.copy_(torch.tensor(tensor.values))

    @staticmethod
    def _download(name, dtype, tensor):
        raw = tensor.flatten().view(torch.uint8).cpu().numpy()
        return Tensor(name, dtype, raw.view(storage_type(dtype)).reshape(tensor.shape))
