"""The only code that speaks SQL. `OFFSET 0` keeps Postgres from flattening a look-up by key into
a join, which is quadratic when it is planned on the empty statistics that follow an import."""
