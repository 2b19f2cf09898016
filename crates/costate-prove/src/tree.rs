//! The part of a region that is proved, as a tree of halvings.

use crate::cells::{Cell, Place, Region};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Branch {
    Open,
    /// It is proved, or has no point of the region.
    Closed,
    /// The upper half follows the lower.
    Halved {
        axis: u8,
        cut: f64,
        lower: u32,
    },
}

/// The whole cell has place zero.
#[derive(Clone, Debug)]
pub struct Tree {
    pub region: Region,
    branches: Vec<Branch>,
}

impl Tree {
    pub fn new(region: Region) -> Self {
        Self { region, branches: vec![Branch::Open] }
    }

    /// How many cells it has had.
    pub fn size(&self) -> usize {
        self.branches.len()
    }

    pub fn close(&mut self, place: u32) {
        self.branches[place as usize] = Branch::Closed;
    }

    /// Returns the places of the halves, which are open.
    pub fn halve(&mut self, place: u32, cell: &Cell, axis: usize) -> [u32; 2] {
        let lower = self.size() as u32;
        self.branches[place as usize] = Branch::Halved { axis: axis as u8, cut: cell.middle(axis), lower };
        self.branches.extend([Branch::Open; 2]);
        [lower, lower + 1]
    }

    /// Whether a box lies within the whole cell, and all its points of the region are proved.
    pub fn holds(&self, part: &Place) -> bool {
        let edge = 1.0 + 0.5 * self.region.overlap();
        part[..self.region.axes()].iter().all(|[middle, radius]| middle.abs() + radius <= edge) && self.within(0, part)
    }

    fn within(&self, place: u32, part: &Place) -> bool {
        match self.branches[place as usize] {
            Branch::Open => false,
            Branch::Closed => true,
            Branch::Halved { axis, cut, lower } => {
                let [middle, radius] = part[usize::from(axis)];
                (middle - radius >= cut || self.within(lower, part))
                    && (middle + radius < cut || self.within(lower + 1, part))
            }
        }
    }
}
