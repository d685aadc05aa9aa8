//! Container image references.

use semver::Version;

/// The parts of `registry/path/name:tag@digest` that say which program an image holds.
#[derive(Debug, PartialEq)]
pub struct Image<'a> {
    pub repository: &'a str,
    pub tag: Option<&'a str>,
}

impl<'a> Image<'a> {
    pub fn parse(reference: &'a str) -> Self {
        let named = reference.split('@').next().unwrap_or_default();
        // A colon before the last slash belongs to the registry's port.
        let tagged = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        Self {
            repository: tagged.map_or(named, |(repository, _)| repository),
            tag: tagged.map(|(_, tag)| tag),
        }
    }

    pub fn name(&self) -> &'a str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// The repository without its registry: the part that a mirror keeps.
    pub fn path(&self) -> &'a str {
        match self.repository.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => path,
            _ => self.repository,
        }
    }

    /// The release that the tag names. A vendor's suffix, as in `v6.3.0-build.4`, is ignored.
    pub fn version(&self) -> Option<Version> {
        let tag = self.tag?;
        let release = tag
            .strip_prefix('v')
            .unwrap_or(tag)
            .split(['-', '_', '+'])
            .next()?;
        let mut numbers = release.split('.').map(|number| number.parse::<u64>().ok());
        let (major, minor) = (numbers.next()??, numbers.next()??);
        let patch = numbers.next().unwrap_or(Some(0))?;
        numbers
            .next()
            .is_none()
            .then(|| Version::new(major, minor, patch))
    }
}
