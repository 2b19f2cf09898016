//! Orthogonal least squares (Chen, Billings and Luo, 1989): takes the term that explains most of what is left, again
//! and again, and then drops those that later ones have made needless.
//!
//! The candidates grow around the terms that are taken, as in MARS, so high degrees are reached without listing them.

use std::collections::HashSet;

use nalgebra::{DMatrix, DVector};

use super::basis::{Factor, Term};

/// The most candidates that are listed at first, and that are kept.
const FIRST_CANDIDATES: usize = 300;
const MOST_CANDIDATES: usize = 600;
const HIGHEST_PRICE: usize = 7;
/// Each unit of a term's price takes this share off its claim, so the simpler of two that fit alike is taken.
const PARSIMONY: f64 = 0.08;
/// A term is no news if less than this share of its square lies outside those already taken.
const COLLINEAR: f64 = 1e-9;
/// A term must remove this share of the squared error, however many samples there are.
const LEAST_GAIN: f64 = 0.02;

/// Samples, with every row multiplied by the root of its weight.
pub struct Table<'a> {
    pub factors: &'a [Factor],
    /// Per factor, its values, without the weights.
    pub values: &'a [DVector<f64>],
    pub roots: DVector<f64>,
    pub target: DVector<f64>,
}

struct Candidate {
    term: Term,
    /// Its column, less its projection on the terms that are taken; and the squared lengths of that and of the whole.
    column: DVector<f64>,
    left: f64,
    whole: f64,
    claim: f64,
}

impl Table<'_> {
    fn column(&self, term: &Term) -> DVector<f64> {
        let mut column = self.roots.clone();
        term.iter().for_each(|&factor| column.component_mul_assign(&self.values[factor]));
        column
    }

    fn price(&self, term: &Term) -> usize {
        term.iter().map(|&factor| self.factors[factor].price).sum()
    }

    /// The terms and their weights. Selection ends at a squared error of `enough`, or at `most` terms.
    pub fn select(&self, enough: f64, most: usize) -> Vec<(Term, f64)> {
        let rows = self.target.len();
        // By chance alone, the best of so many candidates removes about this share.
        let chance =
            |taken: usize| (2.0 * (MOST_CANDIDATES as f64).ln() / (rows - taken) as f64).clamp(LEAST_GAIN, 0.5);
        let (mut taken, mut directions) = (Vec::<Term>::new(), Vec::<DVector<f64>>::new());
        let (mut candidates, mut known) = (Vec::new(), HashSet::new());
        let (mut residual, mut next) = (self.target.clone(), self.candidate(Term::new(), &[]));
        let (mut offered, mut weak) = (self.first_terms(), 0);
        loop {
            let direction = next.column.normalize();
            residual.axpy(-direction.dot(&residual), &direction, 1.0);
            for Candidate { column, left, .. } in &mut candidates {
                let shared = direction.dot(column);
                column.axpy(-shared, &direction, 1.0);
                *left -= shared * shared;
            }
            directions.push(direction);
            offered.extend(self.neighbours(&next.term));
            taken.push(next.term);
            let error = residual.norm_squared();
            if error <= enough || taken.len() >= most.min(rows / 3) {
                break;
            }
            let news = offered.drain(..).filter(|term| known.insert(term.clone()));
            candidates.extend(news.map(|term| self.candidate(term, &directions)));
            candidates.retain(|it| it.left > COLLINEAR * it.whole);
            for it in &mut candidates {
                let gain = it.column.dot(&residual).powi(2) / it.left;
                // In logarithms, so that a term which leaves nothing wins at any price.
                let gain = -(1.0 - gain / error).max(1e-12).ln();
                it.claim = gain * (1.0 - PARSIMONY).powi(self.price(&it.term) as i32);
            }
            candidates.sort_by(|a, b| a.claim.total_cmp(&b.claim));
            let surplus = candidates.len().saturating_sub(MOST_CANDIDATES);
            candidates.drain(..surplus).for_each(|dropped| _ = known.remove(&dropped.term));
            let Some(best) = candidates.pop() else { break };
            // Terms may help only together, so a few weak ones are borne with. They go again if nothing comes of it.
            weak = if best.claim < chance(taken.len()) { weak + 1 } else { 0 };
            if weak > 2 {
                break;
            }
            next = best;
        }
        let chance = chance(taken.len().min(rows - 1));
        self.prune(taken, enough, chance)
    }

    fn candidate(&self, term: Term, directions: &[DVector<f64>]) -> Candidate {
        let mut column = self.column(&term);
        let whole = column.norm_squared();
        directions.iter().for_each(|direction| column.axpy(-direction.dot(&column), direction, 1.0));
        Candidate { term, left: column.norm_squared(), column, whole, claim: 0.0 }
    }

    /// Every factor and its square, and the polynomials of as high a degree as there is room for.
    fn first_terms(&self) -> Vec<Term> {
        let plain: Vec<usize> = (0..self.factors.len()).filter(|&it| self.factors[it].price == 1).collect();
        let mut terms: Vec<Term> = (0..self.factors.len()).flat_map(|it| [vec![it], vec![it, it]]).collect();
        let mut degree: Vec<Term> = plain.iter().map(|&it| vec![it]).collect();
        for power in 2..=4 {
            let longer = |term: &Term| {
                let later = plain.iter().filter(|&it| Some(it) >= term.last());
                later.map(|&it| [&term[..], &[it]].concat()).collect::<Vec<_>>()
            };
            degree = degree.iter().flat_map(longer).collect();
            if power > 2 && terms.len() + degree.len() > FIRST_CANDIDATES {
                break;
            }
            terms.extend_from_slice(&degree);
        }
        terms.retain(|term| self.price(term) <= 4);
        terms
    }

    /// The terms with one factor more, or one fewer.
    fn neighbours(&self, term: &Term) -> Vec<Term> {
        let longer = (0..self.factors.len()).map(|factor| {
            let (before, after) = term.split_at(term.partition_point(|&it| it < factor));
            [before, &[factor], after].concat()
        });
        let shorter = (0..term.len()).map(|gap| [&term[..gap], &term[gap + 1..]].concat());
        longer.chain(shorter).filter(|it| self.price(it) <= HIGHEST_PRICE).collect()
    }

    /// Drops terms, the least missed first, while the error stays `enough` or grows by less than `chance`.
    fn prune(&self, mut terms: Vec<Term>, enough: f64, chance: f64) -> Vec<(Term, f64)> {
        // The triangle of the columns and the target holds all that least squares needs.
        let columns: Vec<_> = terms.iter().map(|term| self.column(term)).chain([self.target.clone()]).collect();
        let mut triangle = DMatrix::from_columns(&columns).resize_vertically(self.target.len() + 2, 0.0).qr().r();
        loop {
            let count = terms.len();
            let square = triangle.view((0, 0), (count, count));
            let Some(inverse) = square.solve_upper_triangular(&DMatrix::identity(count, count)) else { return vec![] };
            let (weights, error) = (&inverse * triangle.view((0, count), (count, 1)), triangle[(count, count)].powi(2));
            let loss = |place: usize| weights[place].powi(2) / inverse.row(place).norm_squared();
            let worth = |place: usize| loss(place) * (1.0 - PARSIMONY).powi(self.price(&terms[place]) as i32);
            // The constant comes first, and stays.
            match (1..count).min_by(|&a, &b| worth(a).total_cmp(&worth(b))) {
                Some(least) if worth(least) < chance * error || error + loss(least) < enough => {
                    terms.remove(least);
                    triangle = triangle.remove_column(least).qr().r();
                }
                _ => return terms.into_iter().zip(weights.iter().copied()).collect(),
            }
        }
    }
}
