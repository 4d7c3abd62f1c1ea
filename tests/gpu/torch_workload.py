"""Trains a little, replays a graph, and twice fills the device. Prints the device's size and how
much each fill got, in MiB, and then holds its memory until it is killed."""

import signal

import torch


def fill():
    torch.cuda.empty_cache()
    tensors = []
    try:
        while len(tensors) < 96:
            tensors.append(torch.zeros(64 << 20, dtype=torch.uint8, device="cuda"))
    except torch.cuda.OutOfMemoryError:
        pass
    return tensors


model = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.Flatten(),
                            torch.nn.Linear(16 * 30 * 30, 10)).cuda()
model(torch.randn(8, 3, 32, 32, device="cuda")).sum().backward()

ones = torch.ones(1024, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    twos = ones + ones
graph.replay()
assert twos.sum().item() == 2048

first = len(fill())
held = fill()
print(torch.cuda.get_device_properties(0).total_memory >> 20, 64 * first, 64 * len(held),
      flush=True)
signal.pause()
