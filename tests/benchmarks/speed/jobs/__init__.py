"""Each job takes the `Inputs`, and yields `Result`s."""
