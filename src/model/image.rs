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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_port_tag_and_digest() {
        let image = Image::parse("mirror:5000/team/app:v1.2@sha256:abc");
        assert_eq!(
            (image.path(), image.name(), image.tag),
            ("team/app", "app", Some("v1.2"))
        );
        assert_eq!(Image::parse("mirror:5000/app").tag, None);
        assert_eq!(Image::parse("team/app").path(), "team/app");
    }

    #[test]
    fn only_a_dotted_number_is_a_version() {
        let version = |tag: &str| {
            Image::parse(&format!("app:{tag}"))
                .version()
                .map(|v| v.to_string())
        };
        assert_eq!(version("v6.3.0-build.4").as_deref(), Some("6.3.0"));
        assert_eq!(version("22.01").as_deref(), Some("22.1.0"));
        for tag in [
            "latest", "canary", "20240101", "3f2a9c1", "v2", "1.2.x", "1.2.3.4",
        ] {
            assert_eq!(version(tag), None, "{tag}");
        }
    }
}
