//! Estimating what the controller is not told: states and constant loads.
