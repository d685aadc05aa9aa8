//! How a call to the API server fails.

use super::login::explain_login;
use super::tls::explain_refusal;
use kube::core::Status;
use std::error::Error;
use std::time::Duration;

/// The client retries some errors for minutes, and a cut connection gives none.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);

pub type ApiResult<T> = Result<T, ApiError>;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    #[error("the cluster does not serve this type")]
    NotServed,
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("the API server broke off its answer")]
    BrokenOff,
    #[error("the API server's answer cannot be read: {}", crate::yaml::without_values(.0))]
    Unreadable(serde_json::Error),
    #[error("{}", cause(.0.as_ref()))]
    Transport(Box<dyn Error + Send + Sync>),
}

fn cause(error: &(dyn Error + 'static)) -> String {
    explain_refusal(error)
        .or_else(|| explain_login(error))
        .unwrap_or_else(|| root_cause(error).to_string())
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            kube::Error::SerdeError(error) => Self::Unreadable(error),
            other => Self::Transport(other.into()),
        }
    }
}

impl From<std::io::Error> for ApiError {
    fn from(error: std::io::Error) -> Self {
        Self::Transport(error.into())
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error)
    }
}

impl ApiError {
    /// The HTTP status, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            _ => None,
        }
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// The object has changed since it was read, or its name is taken.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// A resource version or a list's next page is too old.
    pub fn is_expired(&self) -> bool {
        self.code() == Some(410)
    }

    /// The same request may well pass a little later.
    pub fn is_temporary(&self) -> bool {
        matches!(self.code(), None | Some(409 | 429 | 500..))
    }

    pub fn is_namespace_terminating(&self) -> bool {
        self.has_cause("NamespaceTerminating")
    }

    /// Keelhold's own denials give each rule's name as a cause.
    pub fn has_cause(&self, reason: &str) -> bool {
        let Self::Refused(status) = self else {
            return false;
        };
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        causes.any(|cause| cause.reason == reason)
    }
}

pub(super) async fn timed<T, E: Into<ApiError>>(
    call: impl Future<Output = Result<T, E>>,
) -> ApiResult<T> {
    match tokio::time::timeout(CALL_TIMEOUT, call).await {
        Ok(result) => result.map_err(Into::into),
        Err(_elapsed) => Err(ApiError::Timeout),
    }
}

pub(super) fn unless_missing<T>(result: ApiResult<T>) -> ApiResult<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
