include_all_operators: true
