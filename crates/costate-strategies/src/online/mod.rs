//! Learning one step at a time, under the strategies of Lendaris and Shannon.
