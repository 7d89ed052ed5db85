"""The stages of a night: they carry data between the database and the numeric code."""
