"""`contracts check` and `contracts history`: tests a contract on a table or a file."""
