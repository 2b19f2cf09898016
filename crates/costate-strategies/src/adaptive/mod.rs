//! Controllers that keep learning on the device.
