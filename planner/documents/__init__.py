"""The JSON reports and the stored formats, as pydantic models. Every renderer reads only these."""
