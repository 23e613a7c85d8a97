"""From a user's files and frames to validated `Responses`. Nothing later checks or recodes data."""
