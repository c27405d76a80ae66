"""Works out which dates of its inputs a query reads, and on which dates two queries can differ."""
