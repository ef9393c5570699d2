//! Why a request gets no answer.

use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use kollect_engine::{ErrorClass, SinkError};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) enum Error {
    /// Sent as a line of plain text.
    Plain(StatusCode, String),
    /// The host refused the caller, with this response.
    Refused(Box<Response>),
}

impl Error {
    pub fn bad_request(text: impl Into<String>) -> Self {
        Self::Plain(StatusCode::BAD_REQUEST, text.into())
    }

    pub fn not_found(text: impl Into<String>) -> Self {
        Self::Plain(StatusCode::NOT_FOUND, text.into())
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self::Plain(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }

    /// A 503, for what asking again later will cure.
    pub fn unavailable(text: impl Into<String>) -> Self {
        Self::Plain(StatusCode::SERVICE_UNAVAILABLE, text.into())
    }

    pub fn status(&self) -> StatusCode {
        match self {
            Self::Plain(status, _) => *status,
            Self::Refused(response) => response.status(),
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Plain(_, text) => text,
            Self::Refused(_) => "the caller's right to read could not be confirmed again",
        }
    }
}

/// A question that could not be answered: for now, or as it is put.
impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref::<SinkError>().is_some_and(|it| it.class == ErrorClass::Transient)
        {
            true => Self::unavailable(error.to_string()),
            false => Self::Plain(StatusCode::UNPROCESSABLE_ENTITY, error.to_string()),
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        match self {
            Self::Plain(status @ StatusCode::SERVICE_UNAVAILABLE, text) => {
                (status, [(RETRY_AFTER, "2")], text + "\n").into_response()
            }
            Self::Plain(status, text) => (status, text + "\n").into_response(),
            Self::Refused(response) => *response,
        }
    }
}
