//! Lendaris and Shannon.

pub fn reproduce(_: &std::path::Path) -> anyhow::Result<()> {
    anyhow::bail!("not implemented")
}

pub fn bench(_: Option<&std::path::Path>) -> anyhow::Result<()> {
    anyhow::bail!("not implemented")
}
