//! What the chapter says of single pole-cart controllers.

use std::path::Path;

use anyhow::Result;
use costate_autodiff::Pack;
use costate_strategies::online::Plan;
use costate_strategies::online::model::{Model, Sizes, Step};

use super::scores::{FAR, FROZEN, Scores, Trying, panel, record};
use super::study::{Cart, Reading, Setup, Study};
use crate::dhp::table::{Row, Verdict, list};
use crate::dhp::trials::{Sample, Sixteen, TRIALS, count};
use crate::figure::save;

const SMALL: Setup = Setup::new(3, 1);
const FULL: Setup = Setup::new(6, 1);
const FULL_B: Setup = Setup { reading: Reading::B, ..FULL };

fn learns_to_balance(drops: &Sample, usual: &Scores) -> bool {
    (14.0..=20.0).contains(&drops.median()) && usual.settled() >= 98
}

fn generalises(wide: &Scores) -> bool {
    wide.up() >= 97 && wide.angle_cost().median() <= 0.8
}

pub fn angle_only(out: &Path) -> Result<Vec<Row>> {
    let study = SMALL.study()?;
    let (drops, usual, wide) = (&study.drops, study.usual()?, study.wide()?);

    let first_lesson = Plan { lessons: vec![SMALL.lesson(0.0, 5.0)], passes: 1, ..SMALL.plan() };
    let novice = SMALL.learner(0, SMALL.cart(1.0))?;
    let training = panel(SMALL, "(a) the first lesson, from 5°", &record(SMALL, &novice, 1.0, &first_lesson)?, 0);
    let panels = [training, study.response("(b) trained, from 38°", 0, FROZEN, (0.0, 38.0))?];
    save(&out.join("dhp-09.svg"), "Fig 9. θ-only, 3-1-1", 2, &panels)?;

    let first = Study::new(SMALL, &first_lesson, |first| SMALL.learner(first, SMALL.cart(1.0)))?.drops;
    Ok(vec![
        Row {
            name: "P1",
            chapter: "Fig 9a: a θ-only 3-1-1 drops the pole at first, then never, and always converges",
            ours: format!("{drops} drops, {first} in the first lesson; {} settled", usual.settled()),
            verdict: Verdict::of_trials(usual.settled()),
            criteria: vec![("14 to 20 drops, and ≥ 98 settled", learns_to_balance(drops, &usual))],
        },
        Row {
            name: "P2",
            chapter: "Fig 9b: it recovers from −38°, −33°, 23° and 38°",
            ours: format!("{} wide, with a θ² cost of {}", wide.up(), wide.angle_cost()),
            verdict: Verdict::of_trials(wide.up()),
            criteria: vec![("≥ 97 wide, and cost ≤ 0.8", generalises(&wide))],
        },
    ])
}

pub fn angle_and_position(out: &Path) -> Result<Vec<Row>> {
    let (a, b) = (FULL.study()?, FULL_B.study()?);
    let (usual, usual_b, larger) = (a.usual()?, b.usual()?, Setup::new(6, 3).study()?.usual()?);
    let (wide, home) = (b.wide()?, b.score(FROZEN, &[FAR])?);
    let both: Vec<_> = (0..TRIALS).filter(|&trial| wide.0[trial].up && home.0[trial].settled).collect();
    let backed_away = count(&home.0, |score| score.settled && score.backed_away);

    let shown = both.first().copied().unwrap_or(0);
    let panels =
        [b.response("(a) from 38°", shown, FROZEN, (0.0, 38.0))?, b.response("(b) from −6.6 m", shown, FROZEN, FAR)?];
    save(&out.join("dhp-10.svg"), "Fig 10. θ-x, 6-1-1, reading B: the first trial that does both", 2, &panels)?;

    let outcome = |scores: &Scores| format!("{} up, {} settled", scores.up(), scores.settled());
    Ok(vec![
        Row {
            name: "P3",
            chapter: "θ-x converges with probability 1",
            ours: format!(
                "6-1-1: {} drops, {} (B: {}). 6-3-1: {}",
                a.drops,
                outcome(&usual),
                outcome(&usual_b),
                outcome(&larger)
            ),
            verdict: Verdict::of(&[usual.settled() == TRIALS]),
            criteria: vec![
                ("6-1-1 ≥ 88 up", usual.up() >= 88),
                ("150 to 210 drops", (150.0..=210.0).contains(&a.drops.median())),
                ("6-3-1 ≥ 92 settled", larger.settled() >= 92),
            ],
        },
        Row {
            name: "P4",
            chapter: "Fig 10: a 6-1-1 recovers from 38° and from −6.6 m, first moving away from home",
            ours: format!(
                "A: {} wide, {} home. B: {} wide, {} home, {} both; {backed_away} of those home first backed away",
                a.wide()?.up(),
                a.score(FROZEN, &[FAR])?.settled(),
                wide.up(),
                home.settled(),
                both.len()
            ),
            verdict: Verdict::of_trials(both.len()),
            criteria: vec![
                ("B ≥ 65 wide", wide.up() >= 65),
                ("≥ 35 home", home.settled() >= 35),
                ("each backing away in the first second", backed_away == home.settled()),
            ],
        },
    ])
}

pub fn longer_poles(out: &Path) -> Result<Vec<Row>> {
    let start = (0.0, 10.0);
    let mut studies = [FULL.study()?, FULL_B.study()?, Setup::new(6, 3).study()?, SMALL.study()?];
    let (frozen, learning) = (Trying { length: 2.5, learning: false }, Trying { length: 2.5, learning: true });
    // For each study: how many are up with poles of 2 and 2.5 m, which trials learning saves, and how many it drops.
    let (mut up, mut saved, mut spoiled) = (Vec::new(), Vec::new(), Vec::new());
    for study in &mut studies {
        // While adapting, the learner has the Jacobians of the new pole.
        study.learners.iter_mut().for_each(|learner| learner.model = study.setup.cart(learning.length));
        let (before, after) = (study.score(frozen, &[start])?, study.score(learning, &[start])?);
        up.push([study.score(Trying { length: 2.0, ..frozen }, &[start])?.up(), before.up()]);
        saved.push((0..TRIALS).filter(|&trial| !before.0[trial].up && after.0[trial].up).collect::<Vec<_>>());
        spoiled.push(count(0..TRIALS, |trial| before.0[trial].up && !after.0[trial].up));
    }

    let (shown, study) = (saved[0].first().copied().unwrap_or(0), &studies[0]);
    let panels =
        [study.response("(a) frozen", shown, frozen, start)?, study.response("(b) learning", shown, learning, start)?];
    save(
        &out.join("dhp-16.svg"),
        "Fig 16. A 6-1-1 meets a 2.5 m pole: the first trial that learning saves",
        2,
        &panels,
    )?;

    let fallen = |index: usize| TRIALS - up[index][1];
    let adapted = |(index, name): (usize, &str)| {
        format!(
            "{name}: saves {} of the {} that fall, and drops {} others",
            saved[index].len(),
            fallen(index),
            spoiled[index]
        )
    };
    let [a, b, small] = [0, 1, 3].map(|index| list(up[index], ", "));
    Ok(vec![
        Row {
            name: "P11",
            chapter: "A frozen 6-1-1 holds poles of up to about 2 m",
            ours: format!("up from 10° with 2 m and 2.5 m. A: {a}. B: {b}. θ-only 3-1-1: {small}"),
            verdict: Verdict::of_trials(up[1][0]),
            criteria: vec![("B ≥ 75 up with 2 m", up[1][0] >= 75)],
        },
        Row {
            name: "P12",
            chapter: "Fig 16: a 2.5 m pole falls when frozen, and stays up when learning",
            ours: list(["A", "B", "6-3-1, A"].into_iter().enumerate().map(adapted), ". "),
            verdict: Verdict::of_trials(saved[0].len()),
            criteria: vec![
                ("A saves ≥ 30 % of those that fall", 10 * saved[0].len() >= 3 * fallen(0)),
                ("and drops ≤ 8 others", spoiled[0] <= 8),
            ],
        },
    ])
}

/// The true utility, with the plant's Jacobians fixed at upright.
#[derive(Clone)]
struct Upright(Cart, Step<Sixteen>);

impl Upright {
    fn new(cart: Cart) -> Self {
        let (sizes, zero) = (Model::<Sixteen>::sizes(&cart), Sixteen::splat(0.0));
        Self(cart, Step { sizes, point: vec![zero; sizes.point()], next: Vec::new(), utility: zero })
    }
}

impl Model<Sixteen> for Upright {
    fn sizes(&self) -> Sizes {
        self.1.sizes
    }

    fn pull_back(&mut self, step: &Step<Sixteen>, costate: &[Sixteen], slopes: &mut [Sixteen]) {
        // The utility has no slope at upright, and a costate of zero leaves nothing but the utility's.
        let mut of_utility = [Sixteen::default(); 7];
        self.0.pull_back(&self.1, costate, slopes);
        self.0.pull_back(step, &[Sixteen::default(); 6], &mut of_utility);
        slopes.iter_mut().zip(of_utility).for_each(|(slope, own)| *slope = *slope + own);
    }
}

pub fn rough_models(_: &Path) -> Result<Vec<Row>> {
    /// The results in words, how many 3-1-1s settled, and whether P1 and P2 pass.
    fn outcome<M: Model<Sixteen> + Clone + Send + Sync>(model: fn(Setup) -> M) -> Result<(String, usize, bool)> {
        let study = |setup: Setup| Study::new(setup, &setup.plan(), |first| setup.learner(first, model(setup)));
        let (small, large) = (study(SMALL)?, study(Setup::new(6, 3))?.usual()?.settled());
        let (usual, wide) = (small.usual()?, small.wide()?);
        let (drops, settled) = (small.drops.median(), usual.settled());
        let text = format!("3-1-1 has {drops} drops, {settled} settled, {} wide; 6-3-1 has {large} settled", wide.up());
        Ok((text, settled, learns_to_balance(&small.drops, &usual) && generalises(&wide)))
    }
    let (long, upright) = (outcome(|setup| setup.cart(2.0))?, outcome(|setup| Upright::new(setup.cart(1.0)))?);
    Ok(vec![Row {
        name: "P13",
        chapter: "A rough model will do",
        ours: format!("Jacobians of a 2 m pole: {}. Fixed at upright: {}", long.0, upright.0),
        verdict: Verdict::of_trials(long.1.min(upright.1)),
        criteria: vec![("P1 and P2 pass with the first", long.2), ("and with the second", upright.2)],
    }])
}
