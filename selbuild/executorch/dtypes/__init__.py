"""Which dtypes each kernel must keep."""
