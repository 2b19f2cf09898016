//! The plants of Lendaris and Shannon.
