"""ManiSkill on a machine with no Vulkan device. Its physics is real. Only the materials and
textures are stubbed, which it makes even where it will not render."""

from unittest import mock

import sapien
from sapien.wrapper import urdf_loader

from robotrial.adapters.suites import maniskill


class Visual:
    def __init__(self, *_, **__):
        pass

    def __getattr__(self, name):
        return mock.Mock()


for module in (sapien.render, sapien.pysapien.render, urdf_loader):
    module.RenderMaterial = module.RenderTexture2D = Visual


def make(**arguments):
    return maniskill.make(render_backend="none", **arguments)
