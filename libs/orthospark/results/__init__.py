"""What a run leaves for people: tables, the report, explanations and exports."""
