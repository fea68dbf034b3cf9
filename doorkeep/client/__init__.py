"""Calling a doorkeep service from Python."""

from doorkeep.client.api import Client
from doorkeep.client.errors import (
    ApiError,
    ClientError,
    ConnectionFailed,
    Forbidden,
    InvalidRequest,
    KeyPending,
    ModelChanged,
    NotFound,
    QuotaExceeded,
    RateLimited,
    ServerError,
    Unauthorized,
    Unavailable,
    UnexpectedReply,
)
from doorkeep.client.replies import Application, Generation, Model, Predictions, TextScores, Usage

__all__ = [
    "ApiError",
    "Application",
    "Client",
    "ClientError",
    "ConnectionFailed",
    "Forbidden",
    "Generation",
    "InvalidRequest",
    "KeyPending",
    "Model",
    "ModelChanged",
    "NotFound",
    "Predictions",
    "QuotaExceeded",
    "RateLimited",
    "ServerError",
    "TextScores",
    "Unauthorized",
    "Unavailable",
    "UnexpectedReply",
    "Usage",
]
