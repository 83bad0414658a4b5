"""Shows a texture from Python in an X11 window, and reads the window back."""

import ctypes
import time
import unittest
from ctypes import c_int, c_uint, c_ulong, c_void_p

import numpy as np
import plait

Z_PIXMAP = 2
X11 = ctypes.CDLL("libX11.so.6")
for name, result, *arguments in [
    ("XOpenDisplay", c_void_p, c_void_p),
    ("XDefaultRootWindow", c_ulong, c_void_p),
    ("XCreateSimpleWindow", c_ulong, c_void_p, c_ulong, *[c_int] * 5, c_ulong, c_ulong),
    ("XMapWindow", c_int, c_void_p, c_ulong),
    ("XSync", c_int, c_void_p, c_int),
    ("XGetImage", c_void_p, c_void_p, c_ulong, c_int, c_int, c_uint, c_uint, c_ulong, c_int),
    ("XGetPixel", c_ulong, c_void_p, c_int, c_int),
]:
    getattr(X11, name).restype, getattr(X11, name).argtypes = result, arguments


class Surface(unittest.TestCase):
    def test_a_frame_reaches_the_window(self) -> None:
        display = X11.XOpenDisplay(None)
        root = X11.XDefaultRootWindow(display)
        window = X11.XCreateSimpleWindow(display, root, 0, 0, 32, 16, 0, 0, 0)
        X11.XMapWindow(display, window)
        X11.XSync(display, 0)

        device = plait.Device("vulkan")
        with self.assertRaisesRegex(TypeError, "one of xlib, xcb, wayland and win32"):
            device.surface()
        surface = device.surface(xlib=(display, window), vsync=False)
        self.assertEqual(surface.size(), (32, 16))
        self.assertTrue(surface.present(device.texture_from(np.uint8([[[0x12, 0x34, 0x56]]]))))
        deadline, shown = time.monotonic() + 60, 0
        while shown == 0 and time.monotonic() < deadline:
            time.sleep(0.01)
            image = X11.XGetImage(display, window, 0, 0, 1, 1, 0xFFFFFF, Z_PIXMAP)
            shown = X11.XGetPixel(image, 0, 0)
        self.assertEqual(shown, 0x123456)


if __name__ == "__main__":
    unittest.main()
