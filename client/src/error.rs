//! Why a call failed, and why one attempt at it did.

use basaltdb_wire::Malformed;

use crate::Refusal;

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Only after [`Error::OutcomeUnknown`] may it have changed anything.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The server, or a check in the client, turned the call down for a reason that would stay.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The deadline came before any server would serve the call.
    #[error("gave up after {attempts} attempts: {cause}")]
    Unavailable {
        /// How often the call failed.
        attempts: u32,
        /// Why it last did.
        cause: String,
    },
    /// A write in a batch was not sent, because it might have overtaken an earlier one.
    #[error("not sent, because the outcome of an earlier write to the same row is unknown")]
    Skipped,
    /// The write may have been applied, and if not it may still be.
    #[error("the change may or may not have been applied: {cause}")]
    OutcomeUnknown {
        /// What put the write in doubt, and what ended the attempts to settle it.
        cause: String,
    },
}

impl Error {
    /// Whether the call may have taken effect. If not, it never will.
    pub fn is_outcome_unknown(&self) -> bool {
        matches!(self, Self::OutcomeUnknown { .. })
    }
}

pub(crate) fn invalid<T>(reason: impl Into<String>) -> Result<T> {
    Err(Refusal::InvalidArgument(reason.into()).into())
}

/// The failure of one attempt.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    /// The request never left the client.
    #[error("{0}")]
    Unsent(String),
    /// The request may have reached the server, and no usable reply came.
    #[error("{0}")]
    Lost(String),
    #[error(transparent)]
    Server(#[from] Refusal),
}

impl Failure {
    /// Whether the attempt may have had an effect.
    pub fn leaves_doubt(&self) -> bool {
        matches!(
            self,
            Self::Lost(_) | Self::Server(Refusal::OutcomeUnknown(_) | Refusal::NonceForgotten)
        )
    }

    /// The reason, if another attempt would meet it again.
    pub fn final_refusal(&self) -> Option<&Refusal> {
        use Refusal::*;
        let Self::Server(refusal) = self else { return None };
        match refusal {
            NotServing(_)
            | Moved { .. }
            | Busy(_)
            | ReplyFull
            | MasterUnavailable(_)
            | UnknownScanner(_)
            | ScannerOutOfOrder { .. }
            | Storage(_)
            | OutcomeUnknown(_) => None,
            InvalidArgument(_)
            | Unsupported(_)
            | NoSuchFamily { .. }
            | TableNotFound(_)
            | TableExists(_)
            | TableNotEnabled(_)
            | TableNotDisabled(_)
            | NamespaceNotFound(_)
            | NamespaceExists(_)
            | InvalidFamilyOperation(_)
            | UnknownRegion(_)
            | NonceForgotten => Some(refusal),
        }
    }

    /// Whether the next attempt had better go to another server.
    pub fn blames_server(&self) -> bool {
        let is_passing = matches!(
            self,
            Self::Server(
                Refusal::Busy(_)
                    | Refusal::ReplyFull
                    | Refusal::UnknownScanner(_)
                    | Refusal::ScannerOutOfOrder { .. }
            )
        );
        !is_passing && self.final_refusal().is_none()
    }

    /// A failed lookup as a failure of the request that waited for it, which was not sent.
    pub fn before_sending(self) -> Self {
        match self.final_refusal() {
            Some(_) => self,
            None => Self::Unsent(self.to_string()),
        }
    }
}

impl From<Malformed> for Failure {
    fn from(malformed: Malformed) -> Self {
        Self::Lost(malformed.to_string())
    }
}
