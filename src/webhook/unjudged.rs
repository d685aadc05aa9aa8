//! Why a well-formed review passes without being judged.

#[derive(Debug, thiserror::Error)]
pub enum Unjudged {
    #[error("the object is over the limit of 100,000 JSON values")]
    TooLarge,
    #[error("too many other requests are being decided")]
    Busy,
    #[error("the decision took too long")]
    Timeout,
    #[error("the decision failed; see Keelhold's log")]
    Fault,
    #[error("its webhook entry has no path yet")]
    NoPath,
}

impl Unjudged {
    /// Its value for the metrics' label.
    pub fn label(&self) -> &'static str {
        match self {
            Self::TooLarge => "too_large",
            Self::Busy => "busy",
            Self::Timeout => "timeout",
            Self::Fault => "fault",
            Self::NoPath => "no_path",
        }
    }
}
