//! Herzallah and Kárný.

pub fn reproduce(_: &std::path::Path) -> anyhow::Result<()> {
    anyhow::bail!("not implemented")
}
