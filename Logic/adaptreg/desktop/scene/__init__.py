"""What lives in the MRML scene. No Qt is used here."""
