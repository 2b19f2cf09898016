//! Running a controller on a plant, and the best that any controller could do there.
