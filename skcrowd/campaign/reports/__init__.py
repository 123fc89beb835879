"""The status, PRISMA and the report."""
