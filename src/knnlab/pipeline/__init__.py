"""What a DVC stage imports: its parameters, its inputs and outputs, and its entry point."""
