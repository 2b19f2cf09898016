//! The Cortex-M4F.

pub fn run() -> anyhow::Result<()> {
    anyhow::bail!("not implemented")
}
