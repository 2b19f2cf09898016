//! Nodes and weights for expectations over standard normal noise.

use costate_autodiff::random;
use nalgebra::DMatrix;

/// Product rules grow exponentially, so samples take over above this many dimensions.
pub(crate) const MOST_PRODUCT_DIMENSIONS: usize = 3;

/// A weighted set of standard normal points. In a design, the controller's noise comes first, and then the plant's.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// The weights, which sum to one, each with its point.
    pub nodes: Vec<(f64, Vec<f64>)>,
}

impl Rule {
    /// A product rule for up to three dimensions, and seeded antithetic samples above. Either is exact for a linear
    /// plant.
    pub fn new(dimensions: usize, seed: u64) -> Self {
        match dimensions {
            ..MOST_PRODUCT_DIMENSIONS => Self::product(&vec![7; dimensions]),
            MOST_PRODUCT_DIMENSIONS => Self::product(&[5; MOST_PRODUCT_DIMENSIONS]),
            _ => Self::antithetic(dimensions, 4 * dimensions, seed),
        }
    }

    /// The Gauss-Hermite rule with these numbers of nodes along the axes. With `k` it is exact to degree `2k − 1`.
    ///
    /// ```
    /// let rule = costate_fpd::Rule::product(&[3]);
    /// let kurtosis: f64 = rule.nodes.iter().map(|(weight, point)| weight * point[0].powi(4)).sum();
    /// assert!((kurtosis - 3.0).abs() < 1e-12);
    /// ```
    pub fn product(orders: &[usize]) -> Self {
        let mut nodes = vec![(1.0, Vec::new())];
        for &order in orders {
            // The nodes are the eigenvalues of the Hermite polynomials' recurrence (Golub and Welsch, 1969).
            let entry = |i: usize, j: usize| if i.abs_diff(j) == 1 { (i.max(j) as f64).sqrt() } else { 0.0 };
            let eigen = DMatrix::from_fn(order, order, entry).symmetric_eigen();
            let extended = |(weight, point): &(f64, Vec<f64>), k: usize| {
                (weight * eigen.eigenvectors[(0, k)].powi(2), [point.as_slice(), &[eigen.eigenvalues[k]]].concat())
            };
            nodes = nodes.iter().flat_map(|node| (0..order).map(move |k| extended(node, k))).collect();
        }
        Self { nodes }
    }

    /// Random points in opposite pairs, at least one pair per dimension, whitened so that every moment up to the
    /// third is exact.
    pub fn antithetic(dimensions: usize, pairs: usize, seed: u64) -> Self {
        let (pairs, mut rng) = (pairs.max(dimensions), random::stream(seed, 0));
        let drawn = DMatrix::from_fn(pairs, dimensions, |_, _| random::normal(&mut rng));
        let points = drawn.qr().q() * (pairs as f64).sqrt();
        let node = |pair: usize, sign: f64| (0.5 / pairs as f64, points.row(pair).iter().map(|x| sign * x).collect());
        Self { nodes: (0..pairs).flat_map(|pair| [node(pair, 1.0), node(pair, -1.0)]).collect() }
    }
}
