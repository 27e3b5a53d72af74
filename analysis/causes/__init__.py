"""Why a shot failed: the stage at fault, and what its references caused."""
