rows: []
