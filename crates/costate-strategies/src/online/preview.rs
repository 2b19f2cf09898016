//! References that vary in time, seen ahead.

use std::collections::VecDeque;

/// Turns signals that are made one step at a time into references, each of which is a signal some steps ahead.
///
/// ```
/// use costate_strategies::online::Preview;
///
/// // The present value of a ramp, and its value two steps on.
/// let mut ramp = Preview::new(&[(0, 0), (0, 2)], |time, signals: &mut [f64]| signals[0] = time as f64);
/// let mut references = [0.0; 2];
/// ramp.advance(&mut references);
/// ramp.advance(&mut references);
/// assert_eq!(references, [1.0, 3.0]);
/// ```
#[derive(Clone, Debug)]
pub struct Preview<P, F> {
    taps: Vec<(usize, usize)>,
    source: F,
    /// The signals as last made.
    newest: Vec<P>,
    /// The signals from the present on, step by step.
    window: VecDeque<P>,
    depth: usize,
    made: u64,
}

impl<P: Copy + Default, F: FnMut(u64, &mut [P])> Preview<P, F> {
    /// Each tap is one reference: the number of a signal, and how many steps ahead it is read.
    ///
    /// `source` is called once for each time from zero on, with the signals as it left them, at first zero.
    pub fn new(taps: &[(usize, usize)], source: F) -> Self {
        let (signals, depth) = taps.iter().fold((0, 0), |most, tap| (most.0.max(tap.0 + 1), most.1.max(tap.1 + 1)));
        Self {
            taps: taps.to_vec(),
            source,
            newest: vec![P::default(); signals],
            window: VecDeque::new(),
            depth,
            made: 0,
        }
    }

    /// Writes the references of the next step, starting with step zero.
    pub fn advance(&mut self, references: &mut [P]) {
        assert_eq!(references.len(), self.taps.len(), "each reference needs one tap");
        let signals = self.newest.len();
        while self.window.len() < self.depth * signals {
            (self.source)(self.made, &mut self.newest);
            self.window.extend(&self.newest);
            self.made += 1;
        }
        for (reference, &(signal, ahead)) in references.iter_mut().zip(&self.taps) {
            *reference = self.window[ahead * signals + signal];
        }
        self.window.drain(..signals);
    }
}
