//! Measured logs to plant models.
